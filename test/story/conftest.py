from functools import cache

import pytest

WORDS = "pick up the mug walk to sink wash it . ? a photo of dog car child tree kitchen"


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """For commonsense and frames alone, so that compiled models are still found."""
    monkeypatch.setattr("drivecap_ros.story.cache.cache_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Saves a random model of a real architecture, with a tokenizer, and gives its folder."""
    import torch
    import transformers as hf
    from tokenizers import Tokenizer, models, pre_tokenizers

    ids = {word: index for index, word in enumerate(["<pad>", "<s>", "</s>", "<unk>", *WORDS.split()])}
    words = Tokenizer(models.WordLevel(ids, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", bos_token="<s>", eos_token="</s>", unk_token="<unk>"
    )
    text = {"vocab_size": len(ids), "pad_token_id": 0, "eos_token_id": 2}
    small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    block = {**small, "intermediate_size": 16, "initializer_range": 0.5}
    vision = {**block, "image_size": 16, "patch_size": 8}
    opt = {"model_type": "opt", **text, **small, "ffn_dim": 16, "bos_token_id": 1, "init_std": 0.5}
    t5 = {"model_type": "t5", **text, "d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    t5 |= {"decoder_start_token_id": 0, "is_encoder_decoder": True}
    halves = {
        f"{half}_{name}": size
        for half in ("encoder", "decoder")
        for name, size in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 16))
    }

    def blip2(language):
        config = hf.Blip2Config(
            vision_config=vision,
            qformer_config=block,
            text_config=language,
            num_query_tokens=3,
            image_token_index=3,
        )
        model = hf.Blip2ForConditionalGeneration(config)
        torch.nn.init.normal_(model.query_tokens)
        return model

    makers = {
        "opt": lambda: hf.OPTForCausalLM(hf.AutoConfig.for_model(**opt)),
        "t5": lambda: hf.T5ForConditionalGeneration(hf.AutoConfig.for_model(**t5)),
        "bart": lambda: hf.BartForConditionalGeneration(
            hf.BartConfig(**text, **halves, d_model=16, bos_token_id=1, init_std=1.0)
        ),
        "blip2-opt": lambda: blip2(opt),
        "blip2-t5": lambda: blip2(t5),
        "siglip": lambda: hf.SiglipModel(
            hf.SiglipConfig(text_config={**text, **block, "bos_token_id": 1}, vision_config=vision)
        ),
    }

    @cache
    def saved(kind):
        folder = tmp_path_factory.mktemp(kind)
        torch.manual_seed(0)
        makers[kind]().save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        if kind == "siglip":
            hf.SiglipImageProcessor(size={"height": 16, "width": 16}).save_pretrained(folder)
        return str(folder)

    return saved

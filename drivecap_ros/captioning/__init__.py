"""Window in, caption out: decoding, the lexicon and steadiness."""

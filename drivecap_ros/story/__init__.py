"""Multi-sentence captioning with commonsense."""

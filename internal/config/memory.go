package config

func memorySchema(embedding *Model) field {
	return field{
		name: "memory",
		fields: []field{
			{name: "embedding_provider", into: &embedding.Provider},
			{name: "embedding_model", into: &embedding.Name},
			{name: "embedding_api_key", into: &embedding.APIKey},
			{name: "embedding_api_url", into: &embedding.APIURL, check: webURL},
			{name: "embedding_price", into: &embedding.InputPrice, max: 1e6},
		},
		lacking: []string{
			"backend", "auto_save", "hygiene_enabled", "archive_after_days", "purge_after_days", "conversation_retention_days",
			"embedding_dimensions", "vector_weight", "keyword_weight", "embedding_cache_size", "chunk_max_tokens",
		},
	}
}

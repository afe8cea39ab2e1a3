hearth_module(tokenizer hearth_formats PkgConfig::PCRE2 PkgConfig::UTF8PROC)

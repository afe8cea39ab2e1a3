hearth_module(hub hearth_formats CURL::libcurl OpenSSL::Crypto)

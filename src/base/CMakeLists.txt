hearth_module(base fmt::fmt nlohmann_json::nlohmann_json spdlog::spdlog PkgConfig::XXHASH Threads::Threads)

hearth_module(jinja hearth_base PkgConfig::UTF8PROC)

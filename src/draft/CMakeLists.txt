hearth_module(draft hearth_base)

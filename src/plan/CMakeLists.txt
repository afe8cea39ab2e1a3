hearth_module(plan hearth_formats)

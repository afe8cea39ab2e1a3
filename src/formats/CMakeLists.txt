hearth_module(formats hearth_base)

hearth_module(cache hearth_plan)

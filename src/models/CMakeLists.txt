hearth_module(models hearth_plan)

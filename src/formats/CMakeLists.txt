hearth_module(formats hearth_base)
set_source_files_properties(dequantize.cpp quantize.cpp PROPERTIES COMPILE_OPTIONS -O3)

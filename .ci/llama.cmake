# Shortens the build of llama.cpp. Its Python binding needs no "common" library, and all arithmetic is in ggml.
set(LLAMA_BUILD_COMMON OFF)
cmake_language(DEFER CALL target_compile_options llama PRIVATE -O0)

# The loader and its data sets, free of LibTorch.
find_package(JPEG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
find_package(Threads REQUIRED)
# Compute nodes often lack its headers. Without it, PNG files are refused by name.
find_package(PNG 1.6)

file(GLOB sources CONFIGURE_DEPENDS images/*.cpp loading/*.cpp sets/*.cpp packing/*.cpp)
add_library(trawl_worker_data STATIC ${sources})
trawl_compile_by_folder(trawl_worker_data AS_ONE_UNIT)
target_link_libraries(trawl_worker_data
  PUBLIC nlohmann_json::nlohmann_json
  PRIVATE JPEG::JPEG ZLIB::ZLIB Threads::Threads)
if(PNG_FOUND)
  target_link_libraries(trawl_worker_data PRIVATE PNG::PNG)
  target_compile_definitions(trawl_worker_data PRIVATE TRAWL_HAS_PNG)
endif()

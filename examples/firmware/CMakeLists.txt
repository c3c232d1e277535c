cmake_minimum_required(VERSION 3.21)
project(firmware C)

set(runtime ${CMAKE_CURRENT_SOURCE_DIR}/../../runtime)

add_library(dsp STATIC dsp/fir.c)
target_include_directories(dsp PUBLIC dsp)

# In a project that another compiler builds, this hands just one library to heliac.
option(HELIAC_FOR_DSP "Compile the dsp library with heliac" OFF)
if(HELIAC_FOR_DSP)
  set_target_properties(dsp PROPERTIES C_COMPILER_LAUNCHER "heliac;launch")
endif()

add_executable(firmware.elf app/main.c ${runtime}/startup.c)
target_link_libraries(firmware.elf dsp)
target_link_options(firmware.elf PRIVATE -nostartfiles -Wl,--gc-sections
  -T${CMAKE_CURRENT_SOURCE_DIR}/app/memory.ld -T${runtime}/board.ld)

#pragma once

#include <cstddef>
#include <string>

namespace hearth {

// Physical cores in this process's affinity mask, capped by its control group's CPU quota.
size_t usable_cores();

// Bytes that this process can still allocate without swapping or passing a limit set on it.
size_t available_memory();

// Lets this process have as many open files and sockets as the system allows it.
void raise_open_file_limit();

std::string processor_name();

// "812 MiB", "4.58 GiB"
std::string format_bytes(size_t bytes);

}  // namespace hearth

#include "cpu/instruction_sets.h"

#include <string>

#include "base/environment.h"
#include "base/error.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace hearth::cpu {

extern const Kernels kAvx512Kernels;
extern const Kernels kAvxVnniKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kNeonKernels;
extern const Kernels kPortableKernels;

std::vector<const Kernels*> supported_kernels() {
  std::vector<const Kernels*> sets;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq")) {
      sets.push_back(&kAvx512Kernels);
    }
    // Clang 14 has no name for this feature.
    unsigned features = 0;
    unsigned unused = 0;
    __get_cpuid_count(7, 1, &features, &unused, &unused, &unused);
    if ((features & bit_AVXVNNI) != 0) sets.push_back(&kAvxVnniKernels);
    sets.push_back(&kAvx2Kernels);
  }
#elif defined(__aarch64__)
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) sets.push_back(&kNeonKernels);
#endif
  sets.push_back(&kPortableKernels);
  return sets;
}

const Kernels& chosen_kernels() {
  const std::string wanted = environment({"HEARTH_ISA"});
  std::string names;
  for (const Kernels* set : supported_kernels()) {
    if (wanted.empty() || wanted == set->name) return *set;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", set->name);
  }
  fail("HEARTH_ISA is '{}', but this processor has only: {}", wanted, names);
}

}  // namespace hearth::cpu

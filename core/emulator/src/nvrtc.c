/* A mock of NVRTC, which has the version MAJOR.MINOR and knows the ARCHITECTURES. It refuses every program, with a code
   that no release has. */

#include <string.h>

static const int architectures[] = {ARCHITECTURES};
static const char text[] = "the mock compiles nothing";

int nvrtcVersion(int *major, int *minor) { return *major = MAJOR, *minor = MINOR, 0; }
int nvrtcGetNumSupportedArchs(int *count) { return *count = sizeof architectures / sizeof(int), 0; }
int nvrtcGetSupportedArchs(int *out) { return memcpy(out, architectures, sizeof architectures), 0; }
int nvrtcCreateProgram(void) { return 0; }
int nvrtcDestroyProgram(void) { return 0; }
int nvrtcCompileProgram(void) { return 4321; }
int nvrtcGetProgramLogSize(void *program, size_t *size) { return *size = sizeof text, 0; }
int nvrtcGetProgramLog(void *program, char *out) { return strcpy(out, text), 0; }
int nvrtcGetCUBINSize(void) { return 1; }
int nvrtcGetCUBIN(void) { return 1; }
int nvrtcGetPTXSize(void) { return 1; }
int nvrtcGetPTX(void) { return 1; }

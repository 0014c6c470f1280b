#include "loader.h"

#include <dlfcn.h>
#include <stdio.h>

#define FIND(name) (module->name = (__typeof__(module->name))dlsym(library, "module_" #name))

static bool find_all(void *library, struct module *module) {
    return FIND(context) && FIND(has_ticket) && FIND(forget_ticket) && FIND(warm_thread) &&
           FIND(handshake) && FIND(read) && FIND(write) && FIND(close);
}

bool module_load(const char *path, struct module *module, char *error) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library && find_all(library, module)) {
        return true;
    }
    (void)snprintf(error, MODULE_ERROR_BYTES, "%s", dlerror());
    return false;
}

#include "supervisor/device_filter.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/memory.h"
#include "supervisor/cgroup_roots.h"

enum {
    RESULT = BPF_REG_0,
    CONTEXT = BPF_REG_1,
    TYPE = BPF_REG_2,
    MAJOR = BPF_REG_3,
    MINOR = BPF_REG_4,
    TYPE_BITS = 0xffff,
    STEPS_PER_DEVICE = 5,
    OTHER_STEPS = 6,
};

static struct bpf_insn load(uint8_t into, size_t offset)
{
    return (struct bpf_insn){BPF_LDX | BPF_MEM | BPF_W, into, CONTEXT, (int16_t)offset, 0};
}

static struct bpf_insn skip_unless(uint8_t subject, unsigned value, int16_t steps)
{
    return (struct bpf_insn){BPF_JMP | BPF_JNE | BPF_K, subject, 0, steps, (int32_t)value};
}

static struct bpf_insn *add_verdict(struct bpf_insn *next, bool is_allowed)
{
    *next++ = (struct bpf_insn){BPF_ALU64 | BPF_MOV | BPF_K, RESULT, 0, 0, is_allowed};
    *next++ = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
    return next;
}

/* Returns its descriptor, or -1. */
static int load_program(const Wire__Limits *limits)
{
    size_t count = OTHER_STEPS + STEPS_PER_DEVICE * limits->n_closed_devices;
    struct bpf_insn *steps = NEW_ARRAY(struct bpf_insn, count), *next = steps;
    static union bpf_attr request; /* the kernel wants all of it zeroed */

    *next++ = load(TYPE, offsetof(struct bpf_cgroup_dev_ctx, access_type));
    *next++ = (struct bpf_insn){BPF_ALU | BPF_AND | BPF_K, TYPE, 0, 0, TYPE_BITS};
    *next++ = load(MAJOR, offsetof(struct bpf_cgroup_dev_ctx, major));
    *next++ = load(MINOR, offsetof(struct bpf_cgroup_dev_ctx, minor));
    for (size_t i = 0; i < limits->n_closed_devices; i++) {
        *next++ = skip_unless(TYPE, BPF_DEVCG_DEV_CHAR, STEPS_PER_DEVICE - 1);
        *next++ = skip_unless(MAJOR, major((dev_t)limits->closed_devices[i]), STEPS_PER_DEVICE - 2);
        *next++ = skip_unless(MINOR, minor((dev_t)limits->closed_devices[i]), STEPS_PER_DEVICE - 3);
        next = add_verdict(next, false);
    }
    add_verdict(next, true);
    request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    request.insns = (uintptr_t)steps;
    request.insn_cnt = (uint32_t)count;
    request.license = (uintptr_t) "Apache-2.0";

    int program = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request);

    free(steps);
    return program;
}

/* Version 2 has no file for this, and takes a program that judges each opening. */
static bool attach_program(const char *cgroup, const Wire__Limits *limits)
{
    static union bpf_attr request;
    int program = load_program(limits), directory = open(cgroup, O_DIRECTORY | O_CLOEXEC);

    request.target_fd = (uint32_t)directory;
    request.attach_bpf_fd = (uint32_t)program;
    request.attach_type = BPF_CGROUP_DEVICE;
    request.attach_flags = BPF_F_ALLOW_MULTI;

    bool is_attached = syscall(SYS_bpf, BPF_PROG_ATTACH, &request, sizeof request) == 0;

    if (program >= 0)
        close(program);
    if (directory >= 0)
        close(directory);
    return is_attached;
}

bool device_filter_apply(const char *cgroup, bool unified, const Wire__Limits *limits)
{
    if (unified)
        return attach_program(cgroup, limits);
    for (size_t i = 0; i < limits->n_closed_devices; i++) {
        dev_t device = (dev_t)limits->closed_devices[i];

        if (!cgroup_write(cgroup, "devices.deny", "c %u:%u rwm", major(device), minor(device)))
            return false;
    }
    return true;
}

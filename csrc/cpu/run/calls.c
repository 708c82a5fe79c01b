/* Frames, calls and returns. Arguments and results are copied between the frames' local memory. */
#include <inttypes.h>
#include <string.h>

#include "cpu/run/fault.h"

#define MAX_STACK_BYTES 1048576 /* per thread, registers included */

static size_t stack_bytes_of(const cpu_function *function) {
    return function->local_bytes + function->register_bytes / GK_WARP_SIZE;
}

cpu_frame *cpu_enter_frame(cpu_warp *warp, const cpu_function *function, cpu_lane_mask lanes) {
    cpu_frame **spare = &warp->worker->spare_frames[function->index], *frame = *spare;
    char *registers;
    if (frame) {
        *spare = frame->parent;
        registers = frame->registers;
    } else {
        /* With room after the last row to read it as a wide one, as an unused source may be. */
        size_t header_bytes =
            (sizeof *frame + CPU_ROW_ALIGNMENT - 1) / CPU_ROW_ALIGNMENT * CPU_ROW_ALIGNMENT;
        frame = cpu_worker_take(warp->worker, header_bytes + function->register_bytes +
                                                  GK_WARP_SIZE * function->local_bytes +
                                                  CPU_WIDE_ROW_BYTES);
        if (!frame) return NULL;
        registers = (char *)frame + header_bytes;
    }
    *frame = (cpu_frame){.function = function,
                         .lanes = lanes,
                         .first_window = 1, /* window 0 stays empty, for null pointers */
                         .stack_bytes = stack_bytes_of(function),
                         .registers = registers,
                         .local = registers + function->register_bytes};
    return frame;
}

/* Returns its parent. */
static cpu_frame *leave_frame(cpu_worker *worker, cpu_frame *frame, cpu_lane_mask lanes) {
    cpu_frame *parent = frame->parent;
    if ((frame->lanes &= ~lanes) == 0) {
        frame->parent = worker->spare_frames[frame->function->index];
        worker->spare_frames[frame->function->index] = frame;
    }
    return parent;
}

static void copy_slot(const cpu_frame *to, cpu_slot to_slot, const cpu_frame *from,
                      cpu_slot from_slot, cpu_lane_mask lanes) {
    size_t bytes = to_slot.bytes < from_slot.bytes ? to_slot.bytes : from_slot.bytes;
    /* Slots start at multiples of 16 and own their padding, and a fixed size needs no call. */
    for (size_t done = 0; done < bytes; done += 16) {
        char *target = to->local + to_slot.offset + done;
        const char *source = from->local + from_slot.offset + done;
        size_t to_stride = to->function->local_bytes, from_stride = from->function->local_bytes;
        CPU_FOR_EACH (lane, lanes)
            memcpy(target + lane * to_stride, source + lane * from_stride, 16);
    }
}

/* Lanes that call something else than the first are left to make their call later. */
static const cpu_function *choose_callee(cpu_warp *warp) {
    cpu_path *path = warp->paths;
    const cpu_module *module = warp->worker->grid->kernel->module;
    const uint64_t *targets = cpu_row(warp, path, path->next->sources[0]);
    uint64_t target = targets[cpu_first(path->lanes)], index = target - module->code_address;
    const cpu_function *callee = index < module->function_count ? module->functions[index] : NULL;
    if (!callee || !callee->address_taken || callee->is_kernel ||
        !(callee->code || callee->built_in)) {
        cpu_fault(warp, cpu_first(path->lanes), NULL,
                  "called address %#" PRIx64 ", which is no function of its module", target);
        return NULL;
    }
    cpu_lane_mask others = 0;
    CPU_FOR_EACH (lane, path->lanes) others |= (uint32_t)(targets[lane] != target) << lane;
    if (others) cpu_split_path(warp, path, others);
    return callee;
}

bool cpu_call_function(cpu_warp *warp) {
    cpu_path *path = warp->paths;
    cpu_frame *caller = path->frame;
    const cpu_call *call = &caller->function->calls[path->next->immediate];
    const cpu_function *callee = call->callee ? call->callee : choose_callee(warp);
    if (!callee) return false;
    if (callee->built_in) {
        if (!cpu_call_built_in(warp, callee->built_in, &call->slots)) return false;
        path->next++;
        return true;
    }
    uint32_t lane = cpu_first(path->lanes);
    if (call->slots.parameter_count != callee->signature.parameter_count)
        return cpu_fault(warp, lane, NULL, "passed %zu arguments to '%s', which takes %zu",
                         call->slots.parameter_count, callee->name,
                         callee->signature.parameter_count);
    if (caller->depth == CPU_MAX_CALL_DEPTH ||
        caller->stack_bytes + stack_bytes_of(callee) > MAX_STACK_BYTES)
        return cpu_fault(
            warp, lane, NULL,
            "overflowed its stack at a depth of %u calls (the limits are %d calls and %d bytes)",
            caller->depth, CPU_MAX_CALL_DEPTH, MAX_STACK_BYTES);

    cpu_frame *frame = cpu_enter_frame(warp, callee, path->lanes);
    if (!frame) return false;
    frame->parent = caller;
    frame->call = path->next;
    frame->depth = caller->depth + 1;
    frame->first_window = caller->first_window + caller->function->object_count;
    frame->stack_bytes += caller->stack_bytes;
    for (size_t i = 0; i < call->slots.parameter_count; i++)
        copy_slot(frame, callee->signature.parameters[i], caller, call->slots.parameters[i],
                  path->lanes);
    path->frame = frame;
    path->next = callee->code;
    warp->fuel -= (int64_t)callee->code_count;
    return true;
}

void cpu_return(cpu_warp *warp) {
    cpu_path *path = warp->paths;
    cpu_frame *frame = path->frame;
    const cpu_call *call = &frame->parent->function->calls[frame->call->immediate];
    copy_slot(frame->parent, call->slots.result, frame, frame->function->signature.result,
              path->lanes);
    path->next = frame->call + 1;
    path->frame = leave_frame(warp->worker, frame, path->lanes);
}

void cpu_exit(cpu_warp *warp) {
    cpu_path *path = warp->paths;
    for (cpu_frame *frame = path->frame; frame;)
        frame = leave_frame(warp->worker, frame, path->lanes);
    warp->live &= ~path->lanes;
    *path = warp->paths[--warp->path_count];
}

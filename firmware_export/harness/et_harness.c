#include "et_harness.h"

#include "et_memory.h"
#include "et_port.h"

#define HEAD 3 /* octets of code and sequence number */

/* A reply is built over its request, so each handler reads its arguments first. */
static uint16_t frame[ET_FRAME_MAX];
static uint16_t *const body = frame + HEAD;

static const et_component *component;
static uint32_t clock_hz, idle_ticks, output_length, last_sequence;
static uint16_t in_session, counter_runs;
static uintptr_t call_stack; /* the stack pointer at which components are called */

static uint32_t timed(void (*volatile call)(void))
{
    call_stack = et_stack_pointer();
    (void)et_port_lap();
    call();
    return et_port_lap();
}

/* Through a volatile pointer, so that one copy of `timed` serves the calibration and the rows. */
static uint32_t (*const volatile time_call)(void (*)(void)) = timed;

static void nothing(void)
{
}

static void spin(void)
{
    volatile uint16_t turns;
    for (turns = 0; turns < 200; turns = (uint16_t)(turns + 1)) {
    }
}

static uint16_t *hello(void)
{
    const uint16_t hash_octets = (uint16_t)((et_component_count + 1) * ET_HASH_BYTES);
    const uint32_t busy_ticks = time_call(spin);
    uint16_t *end, i;

    idle_ticks = time_call(nothing);
    counter_runs = busy_ticks != ET_PORT_NO_COUNT && busy_ticks > idle_ticks;
    in_session = 1;
    component = 0;
    body[0] = ET_VERSION;
    body[1] = ET_KNOWS_MEMORY;
    body[2] = counter_runs;
    end = et_put(body + 3, clock_hz, 4);
    for (i = 0; i < hash_octets; i++) {
        *end++ = et_hashes[i];
    }
    return end;
}

/* `arguments` holds an offset, then octets for the batch of inputs. Returns 0 if they do not fit. */
static int take_inputs(const uint16_t *arguments, uint16_t length)
{
    const uint32_t offset = et_get(arguments, 4);
    uint16_t i;

    if (length < 4 || offset > et_batch_octets || length - 4u > et_batch_octets - offset) {
        return 0;
    }
    for (i = 4; i < length; i++) {
        et_inputs[offset + i - 4] = arguments[i];
    }
    return 1;
}

static uint16_t *give_outputs(uint32_t offset)
{
    uint16_t *end = body;
    while (offset < output_length && end < body + ET_CHUNK) {
        *end++ = et_outputs[offset++];
    }
    return end;
}

static int run(uint32_t rows)
{
    const uint32_t row_octets = component->output_octets + 4;
    const uint16_t *input = et_inputs;
    uint16_t *output = et_outputs;

    if (rows > et_batch_octets / component->input_octets || rows > et_batch_octets / row_octets) {
        return 0;
    }
    output_length = rows * row_octets;
    while (rows--) {
        uint32_t ticks;
        component->load(input);
        ticks = time_call(component->call);
        component->store(output);
        if (!counter_runs) {
            ticks = ET_PORT_NO_COUNT;
        } else if (ticks != ET_PORT_NO_COUNT) {
            ticks = ticks > idle_ticks ? ticks - idle_ticks : 0;
        }
        output = et_put(output + component->output_octets, ticks, 4);
        input += component->input_octets;
    }
    return 1;
}

/* Carry out a request with `length` octets of body. Returns the end of the reply, or 0 to refuse. */
static uint16_t *answer(uint16_t length, int repeated)
{
    uint32_t crc = 0;

    switch (frame[0]) {
    case ET_HELLO:
        return hello();
    case ET_CHECKSUM:
        if (length != 8 || !et_checksum(et_get(body, 4), et_get(body + 4, 4), &crc)) {
            return 0;
        }
        return et_put(body, crc, 4);
    case ET_START:
        if (length != 1 || body[0] >= et_component_count) {
            return 0;
        }
        component = et_components[body[0]];
        (void)time_call(component->reset);
        return body;
    case ET_WRITE:
        return take_inputs(body, length) ? body : 0;
    case ET_RUN:
        if (!component || length < 2 || !take_inputs(body + 2, (uint16_t)(length - 2))) {
            return 0;
        }
        return repeated || run(et_get(body, 2)) ? give_outputs(0) : 0;
    case ET_READ:
        return length == 4 ? give_outputs(et_get(body, 4)) : 0;
    case ET_MEMORY: {
        static uint32_t depth;
        if (!repeated) {
            depth = et_stack_depth(call_stack);
        }
        return et_put(et_put(body, component ? component->state_size : 0, 4), depth, 4);
    }
    default:
        return 0;
    }
}

static void reply(uint16_t status, const uint16_t *end)
{
    frame[0] = status;
    et_frame_send(frame, (uint16_t)(end - frame));
}

void et_serve(void)
{
    clock_hz = et_port_init();
    for (;;) {
        const uint16_t length = et_frame_receive(frame);
        if (length == 0) {
            reply(ET_DAMAGED, body);
        } else if (!in_session && frame[0] != ET_HELLO) {
            reply(ET_NO_SESSION, body);
        } else {
            const uint32_t sequence = et_get(frame + 1, 2);
            const uint16_t *end = answer((uint16_t)(length - HEAD), sequence == last_sequence);
            if (end) {
                last_sequence = sequence;
            }
            reply(end ? ET_OK : ET_REFUSED, end ? end : body);
        }
    }
}

void et_report_fault(uint32_t address)
{
    /* The request in hand still holds its sequence number, so it is answered at once. */
    do {
        reply(ET_FAULT, et_put(body, address, 4));
    } while (et_frame_receive(frame) == 0 || frame[0] != ET_HELLO);
}

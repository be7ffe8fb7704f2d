/* Unicorn's callbacks for the built-in emulator, built for the host: a UART and an instruction
 * counter. In Python they would run a tenth as fast. */
#include <stdint.h>

/* Mirrored by `_Machine` in edgetwin/device/emulator.py. */
typedef struct {
    int (*stop)(void *engine);
    int (*get)(void *engine, int name, void *value);
    int (*set)(void *engine, int name, const void *value);
    const uint8_t *flash;
    uint32_t *blocks; /* per halfword of flash: size << 16 | instructions of the block there */
    const uint8_t *received;
    uint8_t *sent;
    uint64_t instructions, lap, deadline;
    uint64_t ram_start, ram_size; /* in whole pages */
    uint32_t origin, flash_size, riscv;
    uint32_t received_size, received_next, sent_capacity, sent_size;
} machine;

/* Unicorn's uc_tlb_entry. */
typedef struct {
    uint64_t address;
    int rights;
} page;

enum { READ = 1, WRITE = 2, EXECUTE = 4, FETCH = 18, CPSR = 3 }; /* as Unicorn numbers them */
#define IT_STATE 0x0600FC00u

/* Unicorn suspects each store to an executable page of changing code, and takes its slow path.
 * A core's own map lets RAM execute, so this one stands in for it. Mapped rights still apply. */
_Bool on_page(void *engine, uint64_t address, int access, page *entry, machine *m)
{
    uint32_t status;

    /* To call us from inside an IT block, Unicorn 2.1 writes the block's state into the core, where
     * running code keeps it zero. Left there, it would make the next block conditional. */
    if (!m->riscv && access != FETCH && !m->get(engine, CPSR, &status) && status & IT_STATE) {
        status &= ~IT_STATE;
        m->set(engine, CPSR, &status);
    }
    entry->address = address;
    entry->rights = address - m->ram_start < m->ram_size ? READ | WRITE : READ | WRITE | EXECUTE;
    return 1;
}

/* Counting per block includes the instructions that an IT block skips, as the core does. */
void on_block(void *engine, uint64_t address, uint32_t size, machine *m)
{
    const uint32_t offset = (uint32_t)address - m->origin;

    if (offset < m->flash_size && size <= m->flash_size - offset) {
        uint32_t *const block = &m->blocks[offset / 2];
        if (*block >> 16 != size) {
            *block = size << 16;
            for (uint32_t at = offset; at + 1 < offset + size; ++*block) {
                const int wide = m->riscv ? (m->flash[at] & 3) == 3 : m->flash[at + 1] >= 0xE8;
                at += wide ? 4 : 2;
            }
        }
        m->instructions += *block & 0xFFFF;
    } else {
        m->instructions++;
    }
    if (m->instructions > m->deadline) {
        m->stop(engine);
    }
}

uint64_t on_read(void *engine, uint64_t offset, unsigned size, machine *m)
{
    (void)engine, (void)size;
    if (offset == 4) {
        const uint64_t elapsed = m->instructions - m->lap;
        m->lap = m->instructions;
        return elapsed;
    }
    return m->received_next < m->received_size ? m->received[m->received_next++] : 0x100;
}

void on_write(void *engine, uint64_t offset, unsigned size, uint64_t value, machine *m)
{
    (void)engine, (void)offset, (void)size;
    if (m->sent_size < m->sent_capacity) {
        m->sent[m->sent_size++] = (uint8_t)value;
    }
}

/* The harness feeds rows from the line to the library's components, and times each call. */
#ifndef ET_HARNESS_H
#define ET_HARNESS_H

#include "et_frame.h"

typedef struct {
    uint32_t input_octets, output_octets; /* of one row */
    uint32_t state_size;
    void (*reset)(void);
    void (*load)(const uint16_t *row);
    void (*call)(void); /* the part that is timed */
    void (*store)(uint16_t *row);
} et_component;

/* Generated for each export. */
extern const et_component *const et_components[];
extern const uint16_t et_component_count;
extern const uint16_t et_hashes[]; /* the build's, then each model's */
extern uint16_t et_inputs[], et_outputs[];
extern const uint32_t et_batch_octets; /* the length of each of those two */

/* Start the port, then answer requests for ever. */
void et_serve(void);

/* For a fault handler: answer each request with the fault's address. Returns at a new HELLO. */
void et_report_fault(uint32_t address);

#endif

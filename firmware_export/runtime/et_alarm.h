/* From scores to a verdict, its confidence, and a debounced alarm.
 *
 * A verdict is a class's number or, where faults can coincide, one bit for each fault.
 * Either way 0 is normal. A confidence is a probability in Q15.
 */
#ifndef ET_ALARM_H
#define ET_ALARM_H

#include "et_fixed.h"
#include "et_probability.h"

#define ET_WARMING 1u      /* too few samples since the start to judge */
#define ET_OUT_OF_RANGE 2u /* the input is far from anything seen in training */

typedef struct {
    int32_t scores;        /* how many there are */
    int32_t fraction_bits; /* of each */
    int32_t multi_label;
    int32_t raise_after;   /* samples, at full confidence, before the alarm names a fault */
    int32_t clear_after;   /* and before it ends */
    int32_t linger;        /* samples for which ET_OUT_OF_RANGE outlasts its cause */
} et_alarm_rules;

typedef struct {
    uint16_t verdict;    /* of this sample alone */
    uint16_t alarm;      /* the debounced verdict: act on this */
    uint16_t confidence; /* in `verdict`; 0 while `status` is not 0 */
    uint16_t status;     /* ET_WARMING | ET_OUT_OF_RANGE */
} et_diagnosis;

typedef struct {
    int32_t evidence; /* for `candidate`, in samples, Q15 */
    int32_t linger;
    uint16_t candidate, alarm;
} et_alarm;

ET_INLINE void et_alarm_start(et_alarm *alarm)
{
    alarm->evidence = alarm->linger = 0;
    alarm->candidate = alarm->alarm = 0;
}

/* The class with the highest score, the first of equals; the confidence is its softmax. */
ET_INLINE void et_choose_one(const et_alarm_rules *rules, const int32_t *scores, et_diagnosis *out)
{
    uint64_t sum = 0;
    int32_t k, best = 0;
    for (k = 1; k < rules->scores; ++k) {
        best = scores[k] > scores[best] ? k : best;
    }
    for (k = 0; k < rules->scores; ++k) {
        sum += et_exp_below((uint32_t)(scores[best] - scores[k]), (int)rules->fraction_bits);
    }
    out->verdict = (uint16_t)best;
    out->confidence = et_share_q15(UINT32_C(1) << 30, sum);
}

/* Every fault whose score is positive; the confidence is that all these choices are right. */
ET_INLINE void et_choose_each(const et_alarm_rules *rules, const int32_t *scores, et_diagnosis *out)
{
    uint32_t confidence = 32768u, faults = 0;
    int32_t k;
    for (k = 0; k < rules->scores; ++k) {
        const int32_t margin = (int32_t)et_abs(scores[k]);
        faults |= (uint32_t)(scores[k] > 0) << k;
        confidence = (confidence * (uint32_t)et_sigmoid_q15(margin, (int)rules->fraction_bits)) >> 15;
    }
    out->verdict = (uint16_t)faults;
    out->confidence = (uint16_t)confidence;
}

/* Judge one sample. An unbroken series of one verdict gathers evidence, the square of each
 * confidence, so a clear fault alarms sooner than a doubtful one. */
ET_INLINE void et_alarm_step(et_alarm *alarm, const et_alarm_rules *rules, const int32_t *scores,
                             uint16_t status, et_diagnosis *out)
{
    if (status & ET_WARMING) {
        out->verdict = out->confidence = 0;
    } else if (rules->multi_label) {
        et_choose_each(rules, scores, out);
    } else {
        et_choose_one(rules, scores, out);
    }
    if (status & ET_OUT_OF_RANGE) {
        alarm->linger = rules->linger;
    } else if (alarm->linger > 0) {
        --alarm->linger;
        status = (uint16_t)(status | ET_OUT_OF_RANGE);
    }
    if (out->verdict != alarm->candidate) {
        alarm->candidate = out->verdict;
        alarm->evidence = 0;
    }
    /* Input out of range may raise an alarm, but never ends one. */
    if (out->verdict != alarm->alarm && (out->verdict || !status)) {
        const int32_t needed = out->verdict ? rules->raise_after : rules->clear_after;
        alarm->evidence += ((int32_t)out->confidence * out->confidence) >> 15;
        if (alarm->evidence > needed * 32768 - 16384) {
            alarm->alarm = out->verdict;
        }
    }
    out->alarm = alarm->alarm;
    out->status = status;
    out->confidence = status ? 0 : out->confidence;
}

#endif

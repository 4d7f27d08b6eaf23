/* Names the parts of the XSAVE area (Intel SDM volume 1, 13.4). */
#pragma once

/* The state components, by their bit in XCR0. */
enum { XSAVE_YMM = 2, XSAVE_MASKS = 5, XSAVE_ZMM_HIGH = 6, XSAVE_ZMM_16 = 7, XSAVE_KEYS = 9 };

/* The low and the high halves of ymm0 to ymm15, which every CPU keeps in the same place. */
enum { VECTORS = 16, HALF = 16, LOW_HALVES = 160, HIGH_HALVES = 576 };

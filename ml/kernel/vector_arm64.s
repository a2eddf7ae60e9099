#include "textflag.h"

// Instructions on four floats that the assembler has no name for. Operands are register
// numbers, with the result last.
#define FADD4(m, n, d) WORD $(0x4e20d400 | (m)<<16 | (n)<<5 | (d))
#define FADDP4(m, n, d) WORD $(0x6e20d400 | (m)<<16 | (n)<<5 | (d))
#define FSUB4(m, n, d) WORD $(0x4ea0d400 | (m)<<16 | (n)<<5 | (d))
#define FMUL4(m, n, d) WORD $(0x6e20dc00 | (m)<<16 | (n)<<5 | (d))
#define FDIV4(m, n, d) WORD $(0x6e20fc00 | (m)<<16 | (n)<<5 | (d))
#define FMAX4(m, n, d) WORD $(0x4e20f400 | (m)<<16 | (n)<<5 | (d))
#define FMIN4(m, n, d) WORD $(0x4ea0f400 | (m)<<16 | (n)<<5 | (d))
#define FCVTNS4(n, d) WORD $(0x4e21a800 | (n)<<5 | (d))
#define SCVTF4(n, d) WORD $(0x4e21d800 | (n)<<5 | (d))

// A row of a panel is 64 bytes, or four registers. V31 holds the floor.

#define FLOOR(first) \
	FMAX4(31, first, first);     \
	FMAX4(31, first+1, first+1); \
	FMAX4(31, first+2, first+2); \
	FMAX4(31, first+3, first+3)

#define WEIGHTS(from) VLD1.P 64(from), [V16.S4, V17.S4, V18.S4, V19.S4]

// Adds a value times the weights in V16 to V19.
#define ADD_ROW(value, a, b, c, d) \
	VFMLA V16.S4, value.S4, a.S4; \
	VFMLA V17.S4, value.S4, b.S4; \
	VFMLA V18.S4, value.S4, c.S4; \
	VFMLA V19.S4, value.S4, d.S4

// Between these two, a routine makes V0 and V1 of a's values there and b's in V2 and V3.
#define BEGIN_PAIRS \
	MOVD   dst+0(FP), R0;          \
	MOVD   a+8(FP), R1;            \
	MOVD   b+16(FP), R2;           \
	MOVD   n+24(FP), R3;           \
next:                              \
	VLD1.P 32(R1), [V0.S4, V1.S4]; \
	VLD1.P 32(R2), [V2.S4, V3.S4]

#define END_PAIRS \
	VST1.P [V0.S4, V1.S4], 32(R0); \
	SUBS   $8, R3;                 \
	BNE    next;                   \
	RET

// func tilesVector(dst, x, weights, bias *float32, k, stride, tiles int, floor float32)
TEXT ·tilesVector(SB), NOSPLIT, $0-60
	MOVD  dst+0(FP), R0
	MOVD  x+8(FP), R1
	MOVD  bias+24(FP), R3
	MOVD  k+32(FP), R4
	MOVD  stride+40(FP), R5
	MOVD  tiles+48(FP), R6
	FMOVS floor+56(FP), F31
	VDUP  V31.S[0], V31.S4
	LSL   $2, R5

tile:
	VLD1 (R3), [V0.S4, V1.S4, V2.S4, V3.S4]
	VLD1 (R3), [V4.S4, V5.S4, V6.S4, V7.S4]
	VLD1 (R3), [V8.S4, V9.S4, V10.S4, V11.S4]
	VLD1 (R3), [V12.S4, V13.S4, V14.S4, V15.S4]
	MOVD weights+16(FP), R2
	ADD  R4<<2, R1, R8
	ADD  R4<<2, R8, R9
	ADD  R4<<2, R9, R10
	MOVD R4, R7

input:
	WEIGHTS(R2)
	VLD1R.P 4(R1), [V20.S4]
	VLD1R.P 4(R8), [V21.S4]
	VLD1R.P 4(R9), [V22.S4]
	VLD1R.P 4(R10), [V23.S4]
	ADD_ROW(V20, V0, V1, V2, V3)
	ADD_ROW(V21, V4, V5, V6, V7)
	ADD_ROW(V22, V8, V9, V10, V11)
	ADD_ROW(V23, V12, V13, V14, V15)
	SUBS    $1, R7
	BNE     input

	FLOOR(0)
	FLOOR(4)
	FLOOR(8)
	FLOOR(12)
	VST1.P [V0.S4, V1.S4, V2.S4, V3.S4], (R0)(R5)
	VST1.P [V4.S4, V5.S4, V6.S4, V7.S4], (R0)(R5)
	VST1.P [V8.S4, V9.S4, V10.S4, V11.S4], (R0)(R5)
	VST1.P [V12.S4, V13.S4, V14.S4, V15.S4], (R0)(R5)
	MOVD   R10, R1
	SUBS   $1, R6
	BNE    tile
	RET

// func wideVector(dst, x, weights, bias *float32, k int, floor float32)
TEXT ·wideVector(SB), NOSPLIT, $0-44
	MOVD   dst+0(FP), R0
	MOVD   x+8(FP), R1
	MOVD   weights+16(FP), R2
	MOVD   bias+24(FP), R3
	MOVD   k+32(FP), R4
	FMOVS  floor+40(FP), F31
	VDUP   V31.S[0], V31.S4
	ADD    R4<<6, R2, R8
	ADD    R4<<6, R8, R9
	ADD    R4<<6, R9, R10
	VLD1.P 64(R3), [V0.S4, V1.S4, V2.S4, V3.S4]
	VLD1.P 64(R3), [V4.S4, V5.S4, V6.S4, V7.S4]
	VLD1.P 64(R3), [V8.S4, V9.S4, V10.S4, V11.S4]
	VLD1.P 64(R3), [V12.S4, V13.S4, V14.S4, V15.S4]

input:
	VLD1R.P 4(R1), [V20.S4]
	WEIGHTS(R2)
	ADD_ROW(V20, V0, V1, V2, V3)
	WEIGHTS(R8)
	ADD_ROW(V20, V4, V5, V6, V7)
	WEIGHTS(R9)
	ADD_ROW(V20, V8, V9, V10, V11)
	WEIGHTS(R10)
	ADD_ROW(V20, V12, V13, V14, V15)
	SUBS    $1, R4
	BNE     input

	FLOOR(0)
	FLOOR(4)
	FLOOR(8)
	FLOOR(12)
	VST1.P [V0.S4, V1.S4, V2.S4, V3.S4], 64(R0)
	VST1.P [V4.S4, V5.S4, V6.S4, V7.S4], 64(R0)
	VST1.P [V8.S4, V9.S4, V10.S4, V11.S4], 64(R0)
	VST1.P [V12.S4, V13.S4, V14.S4, V15.S4], 64(R0)
	RET

// func panelVector(dst, x, weights, bias *float32, k int, floor float32)
TEXT ·panelVector(SB), NOSPLIT, $0-44
	MOVD  dst+0(FP), R0
	MOVD  x+8(FP), R1
	MOVD  weights+16(FP), R2
	MOVD  bias+24(FP), R3
	MOVD  k+32(FP), R4
	FMOVS floor+40(FP), F31
	VDUP  V31.S[0], V31.S4
	VLD1  (R3), [V0.S4, V1.S4, V2.S4, V3.S4]

input:
	VLD1R.P 4(R1), [V20.S4]
	WEIGHTS(R2)
	ADD_ROW(V20, V0, V1, V2, V3)
	SUBS    $1, R4
	BNE     input

	FLOOR(0)
	VST1 [V0.S4, V1.S4, V2.S4, V3.S4], (R0)
	RET

// func dotVector(x, y *float32, n int) float32
TEXT ·dotVector(SB), NOSPLIT, $0-28
	MOVD x+0(FP), R0
	MOVD y+8(FP), R1
	MOVD n+16(FP), R2
	VEOR V0.B16, V0.B16, V0.B16
	VEOR V1.B16, V1.B16, V1.B16

next:
	VLD1.P 32(R0), [V2.S4, V3.S4]
	VLD1.P 32(R1), [V4.S4, V5.S4]
	VFMLA  V2.S4, V4.S4, V0.S4
	VFMLA  V3.S4, V5.S4, V1.S4
	SUBS   $8, R2
	BNE    next

	FADD4(1, 0, 0)
	FADDP4(0, 0, 0)
	FADDP4(0, 0, 0)
	FMOVS F0, ret+24(FP)
	RET

// One step of Horner's rule, with r in V0.
#define TERM(coefficient, sum, next) \
	VMOV  coefficient.B16, next.B16; \
	VFMLA V0.S4, sum.S4, next.S4

// func curveVector(dst, x *float32, n int, c *curve)
TEXT ·curveVector(SB), NOSPLIT, $0-32
	MOVD    dst+0(FP), R0
	MOVD    x+8(FP), R1
	MOVD    n+16(FP), R2
	MOVD    c+24(FP), R3
	VLD4R.P 16(R3), [V16.S4, V17.S4, V18.S4, V19.S4] // slope, height, shift, low
	VLD4R.P 16(R3), [V20.S4, V21.S4, V22.S4, V23.S4] // high, log2e, ln2Head, ln2Tail
	VLD4R.P 16(R3), [V24.S4, V25.S4, V26.S4, V27.S4] // the series
	VLD3R   (R3), [V28.S4, V29.S4, V30.S4]           // which ends in one; base

next:
	VLD1.P 16(R1), [V0.S4]
	FMUL4(16, 0, 0)
	FMAX4(19, 0, 0)
	FMIN4(20, 0, 0)
	FMUL4(21, 0, 1)
	FCVTNS4(1, 1)                // n
	SCVTF4(1, 2)
	VFMLA  V22.S4, V2.S4, V0.S4
	VFMLA  V23.S4, V2.S4, V0.S4  // r
	TERM(V25, V24, V2)
	TERM(V26, V2, V3)
	TERM(V27, V3, V2)
	TERM(V28, V2, V3)
	TERM(V29, V3, V2)
	TERM(V29, V2, V3)            // exp(r)
	VSHL   $23, V1.S4, V1.S4
	VADD   V1.S4, V3.S4, V3.S4   // times 2ⁿ
	FADD4(30, 3, 3)
	FDIV4(3, 17, 3)
	FADD4(18, 3, 3)
	VST1.P [V3.S4], 16(R0)
	SUBS   $4, R2
	BNE    next
	RET

// func addVector(dst, a, b *float32, n int)
TEXT ·addVector(SB), NOSPLIT, $0-32
	BEGIN_PAIRS
	FADD4(2, 0, 0)
	FADD4(3, 1, 1)
	END_PAIRS

// func subVector(dst, a, b *float32, n int)
TEXT ·subVector(SB), NOSPLIT, $0-32
	BEGIN_PAIRS
	FSUB4(2, 0, 0)
	FSUB4(3, 1, 1)
	END_PAIRS

// func mulVector(dst, a, b *float32, n int)
TEXT ·mulVector(SB), NOSPLIT, $0-32
	BEGIN_PAIRS
	FMUL4(2, 0, 0)
	FMUL4(3, 1, 1)
	END_PAIRS

// func divVector(dst, a, b *float32, n int)
TEXT ·divVector(SB), NOSPLIT, $0-32
	BEGIN_PAIRS
	FDIV4(2, 0, 0)
	FDIV4(3, 1, 1)
	END_PAIRS

// func maxVector(dst, a, b *float32, n int)
TEXT ·maxVector(SB), NOSPLIT, $0-32
	BEGIN_PAIRS
	FMAX4(2, 0, 0)
	FMAX4(3, 1, 1)
	END_PAIRS

// func minVector(dst, a, b *float32, n int)
TEXT ·minVector(SB), NOSPLIT, $0-32
	BEGIN_PAIRS
	FMIN4(2, 0, 0)
	FMIN4(3, 1, 1)
	END_PAIRS

#include "go_asm.h"
#include "textflag.h"

// A row of a panel is 64 bytes, or two registers. Y15 holds the floor.

#define LOAD(from, a, b) \
	VMOVUPS from, a; \
	VMOVUPS 32+from, b

// The sum is the operand that VMAXPS keeps when it is NaN.
#define STORE(a, b, to) \
	VMAXPS  a, Y15, a; \
	VMAXPS  b, Y15, b; \
	VMOVUPS a, to;     \
	VMOVUPS b, 32+to

// Adds one value of x times the weights in Y8 and Y9.
#define TILE_ROW(value, a, b) \
	VBROADCASTSS value, Y10; \
	VFMADD231PS  Y8, Y10, a; \
	VFMADD231PS  Y9, Y10, b

// Adds the value in Y10 times one row of a panel.
#define PANEL_ROW(weights, a, b) \
	VFMADD231PS weights, Y10, a; \
	VFMADD231PS 32+weights, Y10, b

// Between these two, a routine makes Y0 of a's values in Y0 and b's in Y1.
#define BEGIN_PAIRS \
	MOVQ    dst+0(FP), DI;  \
	MOVQ    a+8(FP), SI;    \
	MOVQ    b+16(FP), DX;   \
	MOVQ    n+24(FP), CX;   \
	XORQ    AX, AX;         \
next:                       \
	VMOVUPS (SI)(AX*4), Y0; \
	VMOVUPS (DX)(AX*4), Y1

#define END_PAIRS \
	VMOVUPS Y0, (DI)(AX*4); \
	ADDQ    $8, AX;         \
	CMPQ    AX, CX;         \
	JLT     next;           \
	VZEROUPPER;             \
	RET

// func tilesVector(dst, x, weights, bias *float32, k, stride, tiles int, floor float32)
TEXT ·tilesVector(SB), NOSPLIT, $0-60
	MOVQ         dst+0(FP), DI
	MOVQ         x+8(FP), SI
	MOVQ         bias+24(FP), BX
	MOVQ         k+32(FP), R8
	MOVQ         stride+40(FP), R9
	MOVQ         tiles+48(FP), R10
	VBROADCASTSS floor+56(FP), Y15
	LEAQ         (R8*4), R11        // bytes in one row of x
	LEAQ         (R11)(R11*2), R12  // and in three
	SHLQ         $2, R9

tile:
	LOAD(0(BX), Y0, Y1)
	LOAD(0(BX), Y2, Y3)
	LOAD(0(BX), Y4, Y5)
	LOAD(0(BX), Y6, Y7)
	MOVQ    weights+16(FP), DX
	MOVQ    R8, CX
	PCALIGN $32

input:
	LOAD(0(DX), Y8, Y9)
	TILE_ROW((SI), Y0, Y1)
	TILE_ROW((SI)(R11*1), Y2, Y3)
	TILE_ROW((SI)(R11*2), Y4, Y5)
	TILE_ROW((SI)(R12*1), Y6, Y7)
	ADDQ $64, DX
	ADDQ $4, SI
	DECQ CX
	JNZ  input

	STORE(Y0, Y1, 0(DI))
	ADDQ R9, DI
	STORE(Y2, Y3, 0(DI))
	ADDQ R9, DI
	STORE(Y4, Y5, 0(DI))
	ADDQ R9, DI
	STORE(Y6, Y7, 0(DI))
	ADDQ R9, DI
	ADDQ R12, SI
	DECQ R10
	JNZ  tile
	VZEROUPPER
	RET

// func wideVector(dst, x, weights, bias *float32, k int, floor float32)
TEXT ·wideVector(SB), NOSPLIT, $0-44
	MOVQ         dst+0(FP), DI
	MOVQ         x+8(FP), SI
	MOVQ         weights+16(FP), DX
	MOVQ         bias+24(FP), BX
	MOVQ         k+32(FP), CX
	VBROADCASTSS floor+40(FP), Y15
	MOVQ         CX, R11
	SHLQ         $6, R11            // bytes in one panel
	LEAQ         (R11)(R11*2), R12  // and in three
	LOAD(0(BX), Y0, Y1)
	LOAD(64(BX), Y2, Y3)
	LOAD(128(BX), Y4, Y5)
	LOAD(192(BX), Y6, Y7)
	PCALIGN      $32

input:
	VBROADCASTSS (SI), Y10
	PANEL_ROW(0(DX), Y0, Y1)
	PANEL_ROW(0(DX)(R11*1), Y2, Y3)
	PANEL_ROW(0(DX)(R11*2), Y4, Y5)
	PANEL_ROW(0(DX)(R12*1), Y6, Y7)
	ADDQ         $64, DX
	ADDQ         $4, SI
	DECQ         CX
	JNZ          input

	STORE(Y0, Y1, 0(DI))
	STORE(Y2, Y3, 64(DI))
	STORE(Y4, Y5, 128(DI))
	STORE(Y6, Y7, 192(DI))
	VZEROUPPER
	RET

// func panelVector(dst, x, weights, bias *float32, k int, floor float32)
TEXT ·panelVector(SB), NOSPLIT, $0-44
	MOVQ         dst+0(FP), DI
	MOVQ         x+8(FP), SI
	MOVQ         weights+16(FP), DX
	MOVQ         bias+24(FP), BX
	MOVQ         k+32(FP), CX
	VBROADCASTSS floor+40(FP), Y15
	LOAD(0(BX), Y0, Y1)

input:
	VBROADCASTSS (SI), Y10
	PANEL_ROW(0(DX), Y0, Y1)
	ADDQ         $64, DX
	ADDQ         $4, SI
	DECQ         CX
	JNZ          input

	STORE(Y0, Y1, 0(DI))
	VZEROUPPER
	RET

// func dotVector(x, y *float32, n int) float32
TEXT ·dotVector(SB), NOSPLIT, $0-28
	MOVQ   x+0(FP), SI
	MOVQ   y+8(FP), DX
	MOVQ   n+16(FP), CX
	VXORPS Y0, Y0, Y0

next:
	VMOVUPS     (SI), Y1
	VFMADD231PS (DX), Y1, Y0
	ADDQ        $32, SI
	ADDQ        $32, DX
	SUBQ        $8, CX
	JNZ         next

	VEXTRACTF128 $1, Y0, X1
	VADDPS       X1, X0, X0
	VMOVHLPS     X0, X0, X1
	VADDPS       X1, X0, X0
	VMOVSHDUP    X0, X1
	VADDSS       X1, X0, X0
	VMOVSS       X0, ret+24(FP)
	VZEROUPPER
	RET

// func curveVector(dst, x *float32, n int, c *curve)
TEXT ·curveVector(SB), NOSPLIT, $0-32
	MOVQ         dst+0(FP), DI
	MOVQ         x+8(FP), SI
	MOVQ         n+16(FP), CX
	MOVQ         c+24(FP), BX
	VBROADCASTSS curve_slope(BX), Y3
	VBROADCASTSS curve_low(BX), Y4
	VBROADCASTSS curve_high(BX), Y5
	VBROADCASTSS curve_log2e(BX), Y6
	VBROADCASTSS curve_ln2Head(BX), Y7
	VBROADCASTSS curve_ln2Tail(BX), Y8
	VBROADCASTSS curve_series+4(BX), Y9
	VBROADCASTSS curve_series+8(BX), Y10
	VBROADCASTSS curve_series+12(BX), Y11
	VBROADCASTSS curve_series+16(BX), Y12
	VBROADCASTSS curve_series+20(BX), Y13 // one
	VBROADCASTSS curve_height(BX), Y14
	VBROADCASTSS curve_shift(BX), Y15

next:
	VMULPS       (SI), Y3, Y0
	VMAXPS       Y0, Y4, Y0
	VMINPS       Y0, Y5, Y0
	VMULPS       Y0, Y6, Y1
	VCVTPS2DQ    Y1, Y1               // n
	VCVTDQ2PS    Y1, Y2
	VFMADD231PS  Y7, Y2, Y0
	VFMADD231PS  Y8, Y2, Y0           // r
	VBROADCASTSS curve_series(BX), Y2
	VFMADD213PS  Y9, Y0, Y2
	VFMADD213PS  Y10, Y0, Y2
	VFMADD213PS  Y11, Y0, Y2
	VFMADD213PS  Y12, Y0, Y2
	VFMADD213PS  Y13, Y0, Y2
	VFMADD213PS  Y13, Y0, Y2          // exp(r)
	VPSLLD       $23, Y1, Y1
	VPADDD       Y1, Y2, Y2           // times 2ⁿ
	VBROADCASTSS curve_base(BX), Y1
	VADDPS       Y1, Y2, Y2
	VDIVPS       Y2, Y14, Y2
	VADDPS       Y15, Y2, Y2
	VMOVUPS      Y2, (DI)
	ADDQ         $32, SI
	ADDQ         $32, DI
	SUBQ         $8, CX
	JNZ          next
	VZEROUPPER
	RET

// func addVector(dst, a, b *float32, n int)
TEXT ·addVector(SB), NOSPLIT, $0-32
	BEGIN_PAIRS
	VADDPS Y1, Y0, Y0
	END_PAIRS

// func subVector(dst, a, b *float32, n int)
TEXT ·subVector(SB), NOSPLIT, $0-32
	BEGIN_PAIRS
	VSUBPS Y1, Y0, Y0
	END_PAIRS

// func mulVector(dst, a, b *float32, n int)
TEXT ·mulVector(SB), NOSPLIT, $0-32
	BEGIN_PAIRS
	VMULPS Y1, Y0, Y0
	END_PAIRS

// func divVector(dst, a, b *float32, n int)
TEXT ·divVector(SB), NOSPLIT, $0-32
	BEGIN_PAIRS
	VDIVPS Y1, Y0, Y0
	END_PAIRS

// func maxVector(dst, a, b *float32, n int)
TEXT ·maxVector(SB), NOSPLIT, $0-32
	BEGIN_PAIRS
	VCMPPS $3, Y1, Y0, Y3 // all ones where either is NaN
	VMAXPS Y0, Y1, Y2
	VMAXPS Y1, Y0, Y0
	VANDPS Y2, Y0, Y0     // both orders, so that 0 beats -0
	VORPS  Y3, Y0, Y0
	END_PAIRS

// func minVector(dst, a, b *float32, n int)
TEXT ·minVector(SB), NOSPLIT, $0-32
	BEGIN_PAIRS
	VMINPS Y0, Y1, Y2
	VMINPS Y1, Y0, Y0
	VORPS  Y2, Y0, Y0 // both orders, so that NaN and -0 win
	END_PAIRS

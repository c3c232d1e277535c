; heliac opt - --passes combine
define <4 x i1> @round_trip(<4 x i1> %p) {
  %bits = call i32 @llvm.arm.mve.pred.v2i.v4i1(<4 x i1> %p)
  %low = and i32 %bits, 65535
  %back = call <4 x i1> @llvm.arm.mve.pred.i2v.v4i1(i32 %low)
  ret <4 x i1> %back
}

define <4 x i1> @inverted(<4 x i1> %p) {
  %bits = call i32 @llvm.arm.mve.pred.v2i.v4i1(<4 x i1> %p)
  %short = trunc i32 %bits to i16
  %not = xor i16 %short, -1
  %wide = zext i16 %not to i32
  %back = call <4 x i1> @llvm.arm.mve.pred.i2v.v4i1(i32 %wide)
  ret <4 x i1> %back
}

define <8 x i1> @other_lanes_and_some_bits_stay(<4 x i1> %p) {
  %bits = call i32 @llvm.arm.mve.pred.v2i.v4i1(<4 x i1> %p)
  %some = xor i32 %bits, 255
  %back = call <8 x i1> @llvm.arm.mve.pred.i2v.v8i1(i32 %some)
  ret <8 x i1> %back
}

define { <4 x i32>, i32 } @carry(<4 x i32> %a, i32 %fpscr) {
  %down = lshr i32 %fpscr, 29
  %bit = and i32 %down, 1
  %up = shl i32 %bit, 29
  %sum = call { <4 x i32>, i32 } @llvm.arm.mve.vadc.v4i32(<4 x i32> %a, <4 x i32> %a, i32 %up)
  ret { <4 x i32>, i32 } %sum
}

define i32 @accumulate(<4 x i32> %a, i32 %x) {
  %dot = call i32 @llvm.arm.mve.vmldava.v4i32(i32 0, i32 0, i32 0, i32 0, <4 x i32> %a, <4 x i32> %a)
  %sum = add i32 %x, %dot
  ret i32 %sum
}

define <8 x i16> @only_the_odd_lanes_are_kept(<8 x i16> %old, <4 x i32> %a) {
  %odd = insertelement <8 x i16> %old, i16 1, i32 1
  %even = insertelement <8 x i16> %odd, i16 2, i32 2
  %new = call <8 x i16> @llvm.arm.mve.vqmovn.v8i16.v4i32(<8 x i16> %even, <4 x i32> %a, i32 0, i32 0, i32 0)
  ret <8 x i16> %new
}
; expected:
; define <4 x i1> @round_trip(<4 x i1> %p) {
; b0:
;   ret <4 x i1> %p
; }
;
; define <4 x i1> @inverted(<4 x i1> %p) {
; b0:
;   %v11 = xor <4 x i1> %p, splat (i1 true)
;   ret <4 x i1> %v11
; }
;
; define <8 x i1> @other_lanes_and_some_bits_stay(<4 x i1> %p) {
; b0:
;   %bits = call i32 @llvm.arm.mve.pred.v2i(<4 x i1> %p)
;   %some = xor i32 %bits, 255
;   %back = call <8 x i1> @llvm.arm.mve.pred.i2v(i32 %some)
;   ret <8 x i1> %back
; }
;
; define { <4 x i32>, i32 } @carry(<4 x i32> %a, i32 %fpscr) {
; b0:
;   %sum = call { <4 x i32>, i32 } @llvm.arm.mve.vadc(<4 x i32> %a, <4 x i32> %a, i32 %fpscr)
;   ret { <4 x i32>, i32 } %sum
; }
;
; define i32 @accumulate(<4 x i32> %a, i32 %x) {
; b0:
;   %dot = call i32 @llvm.arm.mve.vmldava(i32 0, i32 0, i32 0, i32 %x, <4 x i32> %a, <4 x i32> %a)
;   ret i32 %dot
; }
;
; define <8 x i16> @only_the_odd_lanes_are_kept(<8 x i16> %old, <4 x i32> %a) {
; b0:
;   %odd = insertelement <8 x i16> %old, i16 1, i32 1
;   %new = call <8 x i16> @llvm.arm.mve.vqmovn(<8 x i16> %odd, <4 x i32> %a, i32 0, i32 0, i32 0)
;   ret <8 x i16> %new
; }

; heliac opt - --cpu cortex-a9 --passes combine,sink-operands
@aligned = global [16 x i32] zeroinitializer, align 32

define <4 x i32> @accesses(ptr %p) {
  %plain = call <4 x i32> @llvm.arm.neon.vld1.v4i32.p0(ptr %p, i32 4)
  call void @llvm.arm.neon.vst2.p0.v4i32(ptr getelementptr (i8, ptr @aligned, i32 16), <4 x i32> %plain, <4 x i32> %plain, i32 1)
  ret <4 x i32> %plain
}

define <8 x i16> @long_add(<8 x i8> %a, <8 x i8> %b) {
entry:
  %x = zext <8 x i8> %a to <8 x i16>
  %y = zext <8 x i8> %b to <8 x i16>
  br label %use
use:
  %sum = add <8 x i16> %x, %y
  ret <8 x i16> %sum
}
; expected:
; @aligned = global [16 x i32] zeroinitializer, align 32
;
; define <4 x i32> @accesses(ptr %p) {
; b0:
;   %plain = load <4 x i32>, ptr %p, align 4
;   call void @llvm.arm.neon.vst2(ptr getelementptr (i8, ptr @aligned, i32 16), <4 x i32> %plain, <4 x i32> %plain, i32 16)
;   ret <4 x i32> %plain
; }
;
; define <8 x i16> @long_add(<8 x i8> %a, <8 x i8> %b) {
; entry:
;   br label %use
;
; use:
;   %v7 = zext <8 x i8> %a to <8 x i16>
;   %v8 = zext <8 x i8> %b to <8 x i16>
;   %sum = add <8 x i16> %v7, %v8
;   ret <8 x i16> %sum
; }

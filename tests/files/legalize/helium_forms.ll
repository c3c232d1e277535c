; heliac opt - --passes legalize
; What arm_mve.h writes with generic operations stays in vector registers.
define <4 x i32> @widen_top(<8 x i16> %a) {
  %odd = shufflevector <8 x i16> %a, <8 x i16> poison, <4 x i32> <i32 1, i32 3, i32 5, i32 7>
  %wide = sext <4 x i16> %odd to <4 x i32>
  ret <4 x i32> %wide
}

define <8 x i16> @narrow(<4 x i32> %a, <4 x i32> %b) {
  %both = shufflevector <4 x i32> %a, <4 x i32> %b,
      <8 x i32> <i32 0, i32 4, i32 1, i32 5, i32 2, i32 6, i32 3, i32 7>
  %narrow = trunc <8 x i32> %both to <8 x i16>
  ret <8 x i16> %narrow
}

; Lanes that are too wide for one register are split at the load and the store, not in between.
define void @split(ptr %p) {
  %bytes = load <8 x i8>, ptr %p, align 1
  %words = sext <8 x i8> %bytes to <8 x i32>
  %squares = mul <8 x i32> %words, %words
  %halves = trunc <8 x i32> %squares to <8 x i16>
  store <8 x i16> %halves, ptr %p, align 2
  ret void
}
; expected:
; define <4 x i32> @widen_top(<8 x i16> %a) {
; b0:
;   %v5 = bitcast <8 x i16> %a to <4 x i32>
;   %v7 = ashr <4 x i32> %v5, splat (i32 16)
;   ret <4 x i32> %v7
; }
;
; define <8 x i16> @narrow(<4 x i32> %a, <4 x i32> %b) {
; b0:
;   %v5 = bitcast <4 x i32> %a to <8 x i16>
;   %v6 = bitcast <4 x i32> %b to <8 x i16>
;   %v7 = shufflevector <8 x i16> %v5, <8 x i16> %v6, <8 x i32> <i32 0, i32 8, i32 2, i32 10, i32 4, i32 12, i32 6, i32 14>
;   ret <8 x i16> %v7
; }
;
; define void @split(ptr %p) {
; b0:
;   %bytes = load <4 x i8>, ptr %p, align 1
;   %v9 = sext <4 x i8> %bytes to <4 x i32>
;   %v11 = getelementptr i8, ptr %p, i32 4
;   %bytes.v12 = load <4 x i8>, ptr %v11, align 1
;   %v13 = sext <4 x i8> %bytes.v12 to <4 x i32>
;   %squares = mul <4 x i32> %v9, %v9
;   %squares.v15 = mul <4 x i32> %v13, %v13
;   %v16 = trunc <4 x i32> %squares to <4 x i16>
;   store <4 x i16> %v16, ptr %p, align 2
;   %v19 = getelementptr i8, ptr %p, i32 8
;   %v20 = trunc <4 x i32> %squares.v15 to <4 x i16>
;   store <4 x i16> %v20, ptr %v19, align 2
;   ret void
; }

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

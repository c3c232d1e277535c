; heliac opt - --passes sink-operands
define <4 x i32> @only_the_second_operand_of_a_subtraction(<4 x i32> %v, i32 %a, i32 %b) {
entry:
  %a.lane = insertelement <4 x i32> poison, i32 %a, i32 0
  %sinks = shufflevector <4 x i32> %a.lane, <4 x i32> poison, <4 x i32> zeroinitializer
  %b.lane = insertelement <4 x i32> poison, i32 %b, i32 0
  %stays = shufflevector <4 x i32> %b.lane, <4 x i32> poison, <4 x i32> zeroinitializer
  br label %use
use:
  %first = sub <4 x i32> %v, %sinks
  %second = mul <4 x i32> %first, %stays
  %third = sub <4 x i32> %stays, %second
  ret <4 x i32> %third
}
; expected:
; define <4 x i32> @only_the_second_operand_of_a_subtraction(<4 x i32> %v, i32 %a, i32 %b) {
; entry:
;   %b.lane = insertelement <4 x i32> poison, i32 %b, i32 0
;   %stays = shufflevector <4 x i32> %b.lane, <4 x i32> poison, <4 x i32> zeroinitializer
;   br label %use
;
; use:
;   %v14 = insertelement <4 x i32> poison, i32 %a, i32 0
;   %v15 = shufflevector <4 x i32> %v14, <4 x i32> poison, <4 x i32> zeroinitializer
;   %first = sub <4 x i32> %v, %v15
;   %second = mul <4 x i32> %first, %stays
;   %third = sub <4 x i32> %stays, %second
;   ret <4 x i32> %third
; }

; heliac opt - --cpu cortex-m0 --passes hoist-constants
define i32 @only_costly_constants_move(i32 %x, i32 %n) {
entry:
  br label %loop
loop:
  %v = phi i32 [ %x, %entry ], [ %g, %loop ]
  %a = mul i32 %v, 305419896
  %b = xor i32 %a, 305419900
  %c = and i32 %b, 65535
  %d = add i32 %c, -200
  %e = udiv i32 %d, 1000003
  %f = or i32 %e, 16711935
  %g = xor i32 %f, -1
  %done = icmp eq i32 %g, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %g
}
; expected:
; define i32 @only_costly_constants_move(i32 %x, i32 %n) {
; entry:
;   %v21 = bitcast i32 16711935 to i32
;   %v22 = bitcast i32 305419896 to i32
;   %v24 = add i32 %v22, 4
;   br label %loop
;
; loop:
;   %v = phi i32 [ %x, %entry ], [ %g, %loop ]
;   %a = mul i32 %v, %v22
;   %b = xor i32 %a, %v24
;   %c = and i32 %b, 65535
;   %d = add i32 %c, -200
;   %e = udiv i32 %d, 1000003
;   %f = or i32 %e, %v21
;   %g = xor i32 %f, -1
;   %done = icmp eq i32 %g, %n
;   br i1 %done, label %exit, label %loop
;
; exit:
;   ret i32 %g
; }

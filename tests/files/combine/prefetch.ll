; heliac opt - --cpu hexagon --passes prefetch
define i32 @one_prefetch_for_each_line(ptr %start, ptr %end) {
entry:
  br label %loop
loop:
  %p = phi ptr [ %start, %entry ], [ %next, %loop ]
  %near = getelementptr i8, ptr %p, i32 4
  %far = getelementptr i8, ptr %p, i32 64
  %a = load i32, ptr %p
  %b = load i32, ptr %near
  %c = load i32, ptr %far
  %next = getelementptr i8, ptr %p, i32 8
  %done = icmp eq ptr %next, %end
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %a
}
; expected:
; define i32 @one_prefetch_for_each_line(ptr %start, ptr %end) {
; entry:
;   br label %loop
;
; loop:
;   %p = phi ptr [ %start, %entry ], [ %next, %loop ]
;   %near = getelementptr i8, ptr %p, i32 4
;   %far = getelementptr i8, ptr %p, i32 64
;   %v20 = getelementptr i8, ptr %p, i32 56
;   call void @llvm.prefetch(ptr %v20, i32 0, i32 3, i32 1)
;   %a = load i32, ptr %p, align 4
;   %b = load i32, ptr %near, align 4
;   %v22 = getelementptr i8, ptr %far, i32 56
;   call void @llvm.prefetch(ptr %v22, i32 0, i32 3, i32 1)
;   %c = load i32, ptr %far, align 4
;   %next = getelementptr i8, ptr %p, i32 8
;   %done = icmp eq ptr %next, %end
;   br i1 %done, label %exit, label %loop
;
; exit:
;   ret i32 %a
; }

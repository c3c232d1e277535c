; heliac opt - --passes legalize
; %first and %second share a slot. %outer is alive with both, and %unmarked always.
declare void @use(ptr)

define void @scopes() {
  %outer = alloca [8 x i8]
  %first = alloca [40 x i8]
  %second = alloca [4 x i64]
  %unmarked = alloca i32
  call void @llvm.lifetime.start(ptr %outer)
  call void @llvm.lifetime.start(ptr %first)
  call void @use(ptr %first)
  call void @llvm.lifetime.end(ptr %first)
  call void @llvm.lifetime.start(ptr %second)
  call void @use(ptr %second)
  call void @use(ptr %outer)
  call void @llvm.lifetime.end(ptr %second)
  call void @llvm.lifetime.end(ptr %outer)
  call void @use(ptr %unmarked)
  ret void
}
; expected:
; define void @scopes() {
; b0:
;   %first = alloca [40 x i8], align 8
;   %outer = alloca [8 x i8], align 1
;   %unmarked = alloca i32, align 4
;   call void @use(ptr %first)
;   call void @use(ptr %first)
;   call void @use(ptr %outer)
;   call void @use(ptr %unmarked)
;   ret void
; }
;
; declare void @use(ptr)

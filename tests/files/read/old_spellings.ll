; heliac opt - -O0
; Typed pointers, constant expressions and old intrinsics are upgraded.
%node = type { %node*, [2 x i32] }
@list = global %node { %node* @list, [2 x i32] zeroinitializer }
@second = global i32* getelementptr (%node, %node* @list, i32 0, i32 1, i32 1)

define i32 @sum(i8* nocapture %bytes, <4 x i1> %mask) argmemonly {
  %vectors = bitcast i8* %bytes to <4 x i32>*
  %lanes = call <4 x i32> @llvm.masked.load.v4i32.p0v4i32(
      <4 x i32>* %vectors, i32 4, <4 x i1> %mask, <4 x i32> undef)
  %total = call i32 @llvm.experimental.vector.reduce.add.v4i32(<4 x i32> %lanes)
  %result = add i32 %total, and (i32 ptrtoint (%node* @list to i32), i32 3)
  ret i32 %result
}
; expected:
; %node = type { ptr, [2 x i32] }
;
; @list = global %node { ptr @list, [2 x i32] zeroinitializer }
; @second = global ptr getelementptr (i8, ptr @list, i32 8)
;
; define i32 @sum(ptr captures(none) %bytes, <4 x i1> %mask) #0 {
; b0:
;   %lanes = call <4 x i32> @llvm.masked.load(ptr align 4 %bytes, <4 x i1> %mask, <4 x i32> undef)
;   %total = call i32 @llvm.vector.reduce.add(<4 x i32> %lanes)
;   %v11 = ptrtoint ptr @list to i32
;   %v13 = and i32 %v11, 3
;   %result = add i32 %total, %v13
;   ret i32 %result
; }
;
; attributes #0 = { argmemonly }

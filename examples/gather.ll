; Copies every fourth word:
;
;   void every_fourth(int *restrict out, const int *restrict in, int n) {
;     for (int i = 0; i < n; i++) out[i] = in[4 * i];
;   }
target datalayout = "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64"
target triple = "thumbv8.1m.main-unknown-none-eabihf"

define void @every_fourth(ptr noalias %out, ptr noalias readonly %in, i32 %n) #0 {
entry:
  %any = icmp sgt i32 %n, 0
  br i1 %any, label %loop, label %done

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %index = shl nsw i32 %i, 2
  %from = getelementptr inbounds i32, ptr %in, i32 %index
  %word = load i32, ptr %from, align 4
  %to = getelementptr inbounds i32, ptr %out, i32 %i
  store i32 %word, ptr %to, align 4
  %next = add nuw nsw i32 %i, 1
  %last = icmp eq i32 %next, %n
  br i1 %last, label %done, label %loop

done:
  ret void
}

attributes #0 = { nounwind "target-cpu"="cortex-m55" }

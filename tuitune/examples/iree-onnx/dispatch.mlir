!left = tensor<${M}x${K}xf32>
!right = tensor<${K}x${N}xf32>
!result = tensor<${M}x${N}xf32>

func.func @matmul(%left: !left, %right: !right) -> !result {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !result
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !result) -> !result
  %product = linalg.matmul ins(%left, %right : !left, !right) outs(%zeros : !result) -> !result
  return %product : !result
}

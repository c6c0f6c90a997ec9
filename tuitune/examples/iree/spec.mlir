// A tuning spec: it sets the tiles of each matmul, and leaves the program as it is. Lists are M, N, K.
// One core runs it, so the work is not distributed.
module attributes {transform.with_named_sequence} {
  transform.named_sequence @tune(%dispatch: !transform.any_op {transform.readonly})
      -> !transform.any_op attributes {iree_codegen.tuning_spec_entrypoint} {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %dispatch
        : (!transform.any_op) -> !transform.any_op
    %config = transform.param.constant #iree_codegen.compilation_info<
      lowering_config = #iree_cpu.lowering_config<
        distribution = [0, 0, 0],
        vector_common_parallel = [${TILE_M}, ${TILE_N}, 0],
        vector_reduction = [0, 0, ${TILE_K}]>,
      translation_info = #iree_codegen.translation_info<
        pipeline = #iree_cpu.pipeline<DoubleTilingExpert>, {enable_loop_peeling}>> -> !transform.any_param
    transform.annotate %matmul "compilation_info" = %config : !transform.any_op, !transform.any_param
    transform.yield %dispatch : !transform.any_op
  }
}

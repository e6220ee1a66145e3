task: mc2_scan_mcd1_true_trees
class: !function mc2_tasks.harness.SelectingTask
mc2_split: scan_mcd1
mc2_chunker: !function true_trees.by_grammar

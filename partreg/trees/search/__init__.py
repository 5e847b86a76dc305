"""The searches behind regression trees: costs, greedy growth, pruning and exact optima."""

"""Still pictures of a graph, drawn by Graphviz."""

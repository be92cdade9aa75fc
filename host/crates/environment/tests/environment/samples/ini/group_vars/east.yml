rack: 9
node_labels: { site: east }

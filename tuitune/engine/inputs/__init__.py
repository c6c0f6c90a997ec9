"""What a run is made from: where its study is, the copy of it, each revision, and what each job read."""

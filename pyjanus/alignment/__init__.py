"""From a transcript to frames: HMMs, paths, Viterbi and forward-backward."""

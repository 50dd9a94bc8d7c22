heldout: {unit: observation, scores: crps}

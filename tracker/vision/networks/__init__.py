"""Small Siamese tracking networks: alone, or consulted by another tracker."""

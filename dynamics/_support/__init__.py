"""What every folder needs: argument checks, array types, threads, compilation and progress."""

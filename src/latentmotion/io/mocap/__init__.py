"""The formats of motion capture systems: BVH, ASF/AMC, MVNX and C3D."""

"""The fact check: corpus -> search -> score -> cite -> verdict."""

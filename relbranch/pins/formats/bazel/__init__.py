"""Pins in Bazel's WORKSPACE, MODULE.bazel and .bzl files."""

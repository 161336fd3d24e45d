"""Prediction over whole files: resumable, sharded, and on an exported back end if asked."""

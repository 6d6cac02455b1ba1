"""The record made readable for others: HTML report, notebooks, RO-Crate and replay."""

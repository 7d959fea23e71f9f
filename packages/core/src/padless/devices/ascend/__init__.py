"""Huawei Ascend: its devices, its toolkit, and the framework releases that suit them."""

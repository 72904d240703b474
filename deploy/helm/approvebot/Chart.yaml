apiVersion: v2
name: approvebot
description: A GitHub App that merges what is safe on green, and puts the rest before one desk
type: application
version: 0.1.0

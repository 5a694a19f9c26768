<?xml version="1.0"?>
<!-- Tez, as a directory of jars. Nothing is built from this file. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>heddle</groupId>
  <artifactId>tez</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.tez</groupId>
      <artifactId>tez-examples</artifactId>
      <version>0.10.5</version>
    </dependency>
    <dependency>
      <groupId>org.apache.tez</groupId>
      <artifactId>tez-dag</artifactId>
      <version>0.10.5</version>
    </dependency>
    <dependency>
      <groupId>org.apache.tez</groupId>
      <artifactId>tez-runtime-internals</artifactId>
      <version>0.10.5</version>
    </dependency>
  </dependencies>
</project>
